//! Whether this program, and git, reach the server and are let in.

use reqwest::Method;

use super::Diagnosis;
use crate::{
    api_client::{ApiClient, login::Login},
    clients::address::Address,
    http::problem::Problem,
    identity::workspaces::{WorkspaceView, You},
    machine::{expiry, git, moving, sync},
    reports::sync::PlanRequest,
};

const TRUST_THE_CA: &str = "Add your organisation's CA to the system's certificate store. If the certificate has \
    expired or is for another name, tell the server's operator.";

/// With the server's own address. `None` if nothing more can be learnt.
pub(super) fn examine(login: &Login, diagnosis: &mut Diagnosis) -> Option<(ApiClient, Option<Address>)> {
    let address = &login.address;
    let log_in = format!("Run: plugyard login {address}");
    let reached = login.client().and_then(|server| {
        let workspace: WorkspaceView = server.call(Method::GET, &[])?;
        Ok((sync::ask(&server, &PlanRequest::default())?, workspace, server))
    });
    let (plan, workspace, server) = match reached {
        Ok(reached) => reached,
        Err(error) => {
            let said = format!("{address}: {error:#}");
            match error.downcast_ref::<Problem>() {
                Some(problem) if problem.status < 500 && login.is_saved => {
                    diagnosis.problem("credential", said, log_in)
                }
                Some(problem) if problem.status < 500 => diagnosis.problem("credential", said, "Check PLUGYARD_TOKEN."),
                None if is_about_certificate(&said) => diagnosis.problem("certificate", said, TRUST_THE_CA),
                _ => {
                    let fix = format!("Check the address, your network and any VPN or proxy. {}.", moving::IF_MOVED);
                    diagnosis.problem("unreachable", said, fix)
                }
            }
            return None;
        }
    };
    if let Some(You { email, .. }) = workspace.you {
        diagnosis.ok("credential", format!("{address} knows you as {email}."));
    }
    if let Some(end) = plan.expires_soon {
        diagnosis.warning("token_expires", expiry::warning(login, end), expiry::remedy(login));
    }

    // With a token in the environment, sync lends it to git, and only a client's own updates go without.
    let is_needed = login.is_saved;
    match git::feed_commit(address).map_err(|error| format!("{error:#}")) {
        Ok(commit) if commit == plan.commit => diagnosis.ok("git", "Git reads your feed."),
        Ok(_) => diagnosis.fault(is_needed, "git_credential", "Git has another token, and reads another feed.", log_in),
        Err(said) if is_about_certificate(&said) => {
            let fix = format!("{TRUST_THE_CA} Git also takes: git config --global http.sslCAInfo FILE");
            diagnosis.problem("certificate", said, fix);
        }
        Err(said) if which::which("git").is_err() => {
            diagnosis.problem("git", said, "Install git: every client needs it.")
        }
        Err(said) => diagnosis.fault(is_needed, "git_credential", format!("Git cannot read your feed. {said}"), log_in),
    }
    Some((server, plan.feed_url.parse().ok()))
}

/// Neither git nor the TLS library gives more than words.
fn is_about_certificate(said: &str) -> bool {
    said.to_lowercase().contains("certificate")
}

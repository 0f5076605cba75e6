//! Gives a token to the user's git, through which both clients sign in.
//!
//! Git's `store` helper keys by host, so a second workspace would overwrite the first. This is a
//! read-only helper for one workspace's URLs instead, and it leaves every other helper as it is.

/// A POSIX shell script. `workspace_url` is `https://host/WORKSPACE`.
pub fn posix(workspace_url: &str, token: &str) -> Result<String, shlex::QuoteError> {
    let address = workspace_url.split_once("://").map_or(workspace_url, |(_, rest)| rest);
    let file = address.replace(|c: char| !(c.is_ascii_alphanumeric() || ".-".contains(c)), "_");
    let (url, token) = (shlex::try_quote(workspace_url)?, shlex::try_quote(token)?);
    Ok(format!(
        r#"(
set -e
url={url}
umask 077
mkdir -p ~/.config/plugyard
printf 'username=token\npassword=%s\n' {token} > ~/.config/plugyard/{file}
for prefix in "$url.git" "$url/"; do
  git config --global --replace-all "credential.$prefix.helper" ''
  git config --global --add "credential.$prefix.helper" '!answer() {{ if [ "$1" = get ]; then cat ~/.config/plugyard/{file}; fi; }}; answer'
done
git ls-remote "$url.git" HEAD > /dev/null
echo "Git can now read $url.git"
)
"#
    ))
}

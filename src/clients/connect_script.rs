//! Scripts that give a token to the user's git, through which every client signs in.
//!
//! Git's `store` helper keys by host, so a second workspace would overwrite the first. These set up a
//! read-only helper for one workspace's URLs instead, and leave every other helper as it is.

use super::{
    ClientId, ClientInfo, PerClient,
    connect_updates::{self, ProgramOffer},
};

/// `workspace_url` is `https://host/WORKSPACE`.
pub fn with_token(workspace_url: &str, token: &str) -> String {
    let helper = posix_helper(workspace_url, "");
    format!("( set -e\ntoken={}\n{helper}echo \"Git can now read $url.git\" )\n", posix(token))
}

/// From nothing to working clients. It holds a code that works once, and never the token.
pub struct Paste<'a> {
    pub workspace_url: &'a str,
    /// Where the code is exchanged.
    pub redeem_url: &'a str,
    pub code: &'a str,
    /// The certificates of a private CA.
    pub authority: Option<&'a str>,
    pub marketplace: &'a str,
    /// Those that the workspace serves.
    pub clients: PerClient<bool>,
    /// What to install.
    pub plugins: PerClient<Vec<String>>,
    pub program: ProgramOffer<'a>,
}

const NO_TOKEN: &str = "No token was made. If the code is used or has expired, get a new one on the Connect page.";
/// Follows the programs that failed. It comes last, so that the paste does not end as if all went well.
const UNFINISHED: &str = "Mend the error above, then get a new paste on the Connect page.";
const NO_HANDOVER: &str = "The former token of this machine may still work. Revoke it on the Connect page.";

impl Paste<'_> {
    /// What follows the adding of the marketplace. The refresh is for a machine that is connected already.
    fn commands(&self, client: ClientId) -> Vec<String> {
        let marketplace = self.marketplace;
        let ClientInfo { program, install, refresh, .. } = client.info();
        let installs =
            self.plugins[client].iter().map(|plugin| format!("{program} plugin {install} '{plugin}@{marketplace}'"));
        [format!("{program} plugin marketplace {refresh} {marketplace}")].into_iter().chain(installs).collect()
    }

    fn needs_auto_update(&self, client: ClientId) -> bool {
        client.update_settings(self.marketplace, self.workspace_url).is_some()
    }

    fn posix_client(&self, client: ClientId) -> String {
        let marketplace = self.marketplace;
        let info @ ClientInfo { program, remove_marketplace, .. } = client.info();
        let is_present = match info.version_mark {
            Some(mark) => format!("{program} --version < /dev/null 2> /dev/null | grep -qF '{mark}'"),
            None => format!("command -v {program} > /dev/null"),
        };
        let has = |feed: &str| format!(r#"{program} plugin marketplace list --json | grep -qF "{feed}""#);
        let mut add = format!(r#"{program} plugin marketplace add "$url.git""#);
        if info.refuses_second_add {
            add = format!("{{ {} || {add}; }}", has("$url.git"));
        }
        let public = has("$url/public.git");
        let make_way =
            format!("if {public}; then\n    {program} plugin marketplace {remove_marketplace} {marketplace}\n  fi");
        let mut commands = vec![make_way, add];
        commands.extend(self.needs_auto_update(client).then(|| connect_updates::posix_call(info)));
        commands.extend(self.commands(client));
        format!(
            r#"if {is_present}; then
  found=yes
  {} ||
    failed="$failed {program}"
fi
"#,
            commands.join(" &&\n  ")
        )
    }

    fn powershell_client(&self, client: ClientId) -> String {
        let marketplace = self.marketplace;
        let info @ ClientInfo { program, remove_marketplace, .. } = client.info();
        let mut is_present = format!("Get-Command {program} -ErrorAction Ignore");
        if let Some(mark) = info.version_mark {
            is_present = format!(r#"({is_present}) -and "$({program} --version)".Contains('{mark}')"#);
        }
        let has = |feed: &str| format!(r#""$({program} plugin marketplace list --json)".Contains("{feed}")"#);
        let mut add = format!(r#"Run {program} plugin marketplace add "$url.git""#);
        if info.refuses_second_add {
            add = format!("if (-not {}) {{ {add} }}", has("$url.git"));
        }
        let mut commands = vec![add];
        commands.extend(self.commands(client).iter().map(|command| format!("Run {command}")));
        commands.extend(self.needs_auto_update(client).then(|| connect_updates::powershell_call(info)));
        format!(
            r#"if ({is_present}) {{
  try {{
    if ({}) {{
      Run {program} plugin marketplace {remove_marketplace} {marketplace}
    }}
    {}
  }} catch {{ Write-Warning $_; $failed += ' {program}' }}
}}
"#,
            has("$url/public.git"),
            commands.join("\n    ")
        )
    }

    /// The public feed has the marketplace's name too, so it makes way. One client's failure does not stop the others.
    pub fn posix(&self) -> String {
        let code = posix(self.code);
        let redeem = posix(self.redeem_url);
        let (trust, curl_flags) = self.posix_trust().unwrap_or_default();
        let mut script = format!(
            "( set -e\n{trust}token=$(curl -fsS{curl_flags} --data {code} {redeem}) ||\n  {{ echo '{NO_TOKEN}' >&2; exit 1; }}\n{}found= failed=\n",
            posix_helper(self.workspace_url, curl_flags)
        );
        script += &connect_updates::posix_function(self.marketplace);
        script.extend(self.clients.clients().map(|client| self.posix_client(client)));
        let none = ClientId::none_on_path();
        let offer = self.program.posix(curl_flags);
        script
            + &format!(
                r#"[ -n "$found" ] || echo 'Git is set up, but {none}.'
{offer}[ -z "$failed" ] || {{ echo "Not set up:$failed. {UNFINISHED}" >&2; exit 1; }} )"#
            )
    }

    /// The commands that have git trust the CA, and the flags that have curl do so.
    fn posix_trust(&self) -> Option<(String, &'static str)> {
        let url = posix(self.workspace_url);
        let file = file_name(self.workspace_url);
        let commands = format!(
            r#"mkdir -p ~/.config/plugyard; ca=~/.config/plugyard/{file}.pem
echo '{}' > "$ca"
for end in .git /; do git config --global http.{url}$end.sslCAInfo "$ca"; done
"#,
            self.authority?
        );
        Some((commands, r#" --cacert "$ca""#))
    }

    /// Sets `$token`. PowerShell cannot be given a CA for one request, and Windows comes with curl.
    fn powershell_redemption(&self) -> String {
        let redeem = powershell(self.redeem_url);
        let code = powershell(self.code);
        let file = file_name(self.workspace_url);
        let Some(authority) = self.authority else {
            return format!(
                "try {{ $token = Invoke-RestMethod -Method Post -Body {code} -Uri {redeem} }}\ncatch {{ throw '{NO_TOKEN}' }}"
            );
        };
        format!(
            r#"$ca = (New-Item -Force -ItemType File "$HOME/.config/plugyard/{file}.pem" -Value '{authority}').FullName
foreach ($prefix in "$url.git", "$url/") {{
  git config --global "http.$prefix.sslCAInfo" $ca; git config --global "http.$prefix.schannelUseSSLCAInfo" true
}}
$token = & @(Get-Command curl -CommandType Application)[0] -fsS --ssl-no-revoke --cacert $ca --data {code} {redeem}
if ($LASTEXITCODE) {{ throw '{NO_TOKEN}' }}"#
        )
    }

    /// Tells the server that `$token` has replaced `$former`, and throws if it cannot.
    fn powershell_handover(&self) -> String {
        let url = powershell(&handover_url(self.workspace_url));
        if self.authority.is_none() {
            return format!(
                r#"Invoke-RestMethod -Method Post -Headers @{{ Authorization = "Bearer $token" }} -Body $body -Uri {url} > $null"#
            );
        }
        format!(
            r#""header = `"Authorization: Bearer $token`"", "data = $body" |
      & @(Get-Command curl -CommandType Application)[0] -fsS --ssl-no-revoke --cacert $ca --config - {url} > $null
    if ($LASTEXITCODE) {{ throw }}"#
        )
    }

    /// Windows PowerShell drops an empty argument, and mangles a double quote in one. So newer versions are
    /// told to pass arguments as it does, the empty one is spelled `""`, and the helper has no double quote.
    pub fn powershell(&self) -> String {
        let url = powershell(self.workspace_url);
        let redemption = self.powershell_redemption();
        let handover = self.powershell_handover();
        let file = file_name(self.workspace_url);
        let mut script = format!(
            r#"& {{
$ErrorActionPreference = 'Stop'; $PSNativeCommandArgumentPassing = 'Legacy'
function Run {{ $program, $rest = $args; & $program @rest; if ($LASTEXITCODE) {{ throw "$program failed." }} }}
$url = {url}; $failed = ''
{redemption}
$former = @(Get-Content "$HOME/.config/plugyard/{file}" -ErrorAction Ignore) -match '^password=' -replace '^password='
$file = (New-Item -Force -ItemType File "$HOME/.config/plugyard/{file}").FullName
if ($IsLinux -or $IsMacOS) {{ chmod 600 $file }}
[IO.File]::WriteAllText($file, "username=token`npassword=$token`nworkspace=$url`n")
$quoted = $file.Replace('\', '/').Replace("'", "'\''")
foreach ($prefix in "$url.git", "$url/") {{
  git config --global --replace-all "credential.$prefix.helper" '""'
  git config --global --add "credential.$prefix.helper" "!answer() {{ if [ `$1 = get ]; then cat '$quoted'; fi; }}; answer"
}}
Run git ls-remote "$url.git" HEAD > $null
if ($former) {{
  $body = @{{ former_token = "$former" }} | ConvertTo-Json -Compress
  try {{
    {handover}
  }} catch {{ Write-Warning '{NO_HANDOVER}' }}
}}
"#
        );
        script += &connect_updates::powershell_function(self.marketplace);
        script.extend(self.clients.clients().map(|client| self.powershell_client(client)));
        let programs = self.clients.programs().join(", ");
        let offer = self.program.powershell();
        let none = ClientId::none_on_path();
        script
            + &format!(
                r#"if (-not (Get-Command {programs} -ErrorAction Ignore)) {{ 'Git is set up, but {none}.' }}
{offer}if ($failed) {{ throw "Not set up:$failed. {UNFINISHED}" }}
}}"#
            )
    }
}

/// Takes the token from `$token`, and sets `$url`. Git passes over the file's `workspace`, by which `plugyard sync`
/// takes it for a login. The handover comes once the new token works, and keeps both off curl's command line.
fn posix_helper(workspace_url: &str, curl_flags: &str) -> String {
    let handover = posix(&handover_url(workspace_url));
    let url = posix(workspace_url);
    let file = file_name(workspace_url);
    format!(
        r#"url={url}
mkdir -p ~/.config/plugyard
former=$(sed -n 's/^password=//p' ~/.config/plugyard/{file} 2> /dev/null) || true
(umask 077; printf 'username=token\npassword=%s\nworkspace=%s\n' "$token" "$url" > ~/.config/plugyard/{file})
for prefix in "$url.git" "$url/"; do
  git config --global --replace-all "credential.$prefix.helper" ''
  git config --global --add "credential.$prefix.helper" \
    '!answer() {{ if [ "$1" = get ]; then cat ~/.config/plugyard/{file}; fi; }}; answer'
done
git ls-remote "$url.git" HEAD > /dev/null
if [ -n "$former" ]; then
  printf 'header = "Authorization: Bearer %s"\ndata = {{"former_token":"%s"}}\n' "$token" "$former" |
    curl -fsS{curl_flags} --config - {handover} > /dev/null ||
    echo '{NO_HANDOVER}' >&2
fi
"#
    )
}

fn handover_url(workspace_url: &str) -> String {
    let (server, workspace) = workspace_url.rsplit_once('/').unwrap_or_default();
    format!("{server}/api/v1/workspaces/{workspace}/sync/handover")
}

pub fn file_name(workspace_url: &str) -> String {
    let address = workspace_url.split_once("://").map_or(workspace_url, |(_, rest)| rest);
    address.replace(|c: char| !(c.is_ascii_alphanumeric() || ".-".contains(c)), "_")
}

pub fn posix(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn powershell(word: &str) -> String {
    format!("'{}'", word.replace('\'', "''"))
}

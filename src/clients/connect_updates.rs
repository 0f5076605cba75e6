//! The part of the Connect page's paste that makes updates and recalls arrive.
//!
//! No client has a command for `autoUpdate`, and a laptop may have no JSON tool. But each client has just written its
//! settings in a known layout, so one line can be added. A value that the user has set stays.

use super::{ClientInfo, connect_script::posix};

/// What the paste does about the `plugyard` program.
pub struct ProgramOffer<'a> {
    /// Whether to run `plugyard sync --schedule`, and not only name it.
    pub is_accepted: bool,
    /// Where the server has the program's builds, if it does.
    pub downloads_url: Option<&'a str>,
}

const OFFER: &str = "To get new defaults, updates and recalls every 15 minutes, run: plugyard sync --schedule";
const NO_PROGRAM: &str =
    "Nothing is scheduled, since there is no plugyard program. Put it on the PATH, and run: plugyard sync --schedule";

fn by_hand(marketplace: &str) -> String {
    format!("Updates are not turned on. Add autoUpdate to the entry of {marketplace} in")
}

/// Defines `auto_update FILE`.
pub(super) fn posix_function(marketplace: &str) -> String {
    let by_hand = by_hand(marketplace);
    format!(
        r#"section='/^  "extraKnownMarketplaces": {{/,/^  }}/'; entry='^    "{marketplace}": {{'
has_auto_update() {{ sed -n "${{section}}p" "$1" | sed -n "/$entry/,/^    }}/p" | grep -q autoUpdate; }}
auto_update() {{
  has_auto_update "$1" || {{ settings=$(sed "${{section}}s/$entry\$/& \"autoUpdate\": true,/" "$1") && printf '%s\n' "$settings" > "$1"; }} || true
  has_auto_update "$1" || echo "{by_hand} $1" >&2
}}
"#
    )
}

pub(super) fn posix_call(info: &ClientInfo) -> String {
    format!(r#"auto_update "${{{}:-$HOME/{}}}/settings.json""#, info.variables[0], info.home_folder)
}

/// Defines `AutoUpdate MOVED_FOLDER USUAL_FOLDER`.
pub(super) fn powershell_function(marketplace: &str) -> String {
    let by_hand = by_hand(marketplace);
    format!(
        r#"function AutoUpdate($moved, $usual) {{
  $path = Join-Path $(if ($moved) {{ $moved }} else {{ $usual }}) settings.json; $text = [IO.File]::ReadAllText($path)
  $entry = ($text | ConvertFrom-Json).extraKnownMarketplaces.'{marketplace}'
  if ($null -ne $entry.autoUpdate) {{ return }}
  $edited = $text -replace '(?s)("extraKnownMarketplaces":.*?\n    "{marketplace}": \{{)', '$1 "autoUpdate": true,'
  if ($entry -and $edited -ne $text) {{ [IO.File]::WriteAllText($path, $edited) }} else {{ Write-Warning "{by_hand} $path" }}
}}
"#
    )
}

pub(super) fn powershell_call(info: &ClientInfo) -> String {
    format!(r#"AutoUpdate $env:{} "$HOME/{}""#, info.variables[0], info.home_folder)
}

impl ProgramOffer<'_> {
    /// Adds to `$failed` if it fails. A download takes its name only once it has run.
    pub(super) fn posix(&self, curl_flags: &str) -> String {
        if !self.is_accepted {
            return format!("echo '{OFFER}'\n");
        }
        let download = self.downloads_url.map(posix).map(|url| {
            format!(
                r#"if [ ! -x "$plugyard" ]; then
  build=$(uname -sm | sed 's/Linux /linux-/; s/Darwin /macos-/; s/aarch64/arm64/')
  mkdir -p ~/.local/bin && curl -fsS{curl_flags} -o "$plugyard.part" {url}/plugyard-"$build" && chmod +x "$plugyard.part" &&
  "$plugyard.part" --version && mv "$plugyard.part" "$plugyard" && echo "It is saved as $plugyard" || rm -f "$plugyard.part"
fi
"#
            )
        });
        format!(
            r#"plugyard=$(command -v plugyard) || plugyard=~/.local/bin/plugyard
{}if [ -x "$plugyard" ]; then PLUGYARD_URL=$url PLUGYARD_TOKEN= "$plugyard" sync --schedule || failed="$failed plugyard"
else echo '{NO_PROGRAM}' >&2; failed="$failed plugyard"; fi
"#,
            download.unwrap_or_default()
        )
    }

    /// Windows has no folder for a user's programs that is sure to be on the PATH, so this downloads nothing.
    pub(super) fn powershell(&self) -> String {
        if !self.is_accepted {
            return format!("'{OFFER}'\n");
        }
        format!(
            r#"try {{
  if (-not (Get-Command plugyard -ErrorAction Ignore)) {{ throw '{NO_PROGRAM}' }}
  Run plugyard sync --schedule
}} catch {{ Write-Warning $_; $failed += ' plugyard' }}
"#
        )
    }
}

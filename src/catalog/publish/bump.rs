//! Chooses the next version for its publisher.

use std::{fs::File, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    access::{Caller, Registry},
    catalog::prepare::{self, Inspected},
    package::{Options, refusal::Reason, version::VersionNumber},
    platform::error::Result,
};

/// Of a plugin whose own files give none.
pub const FIRST_VERSION: &str = "0.1.0";

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Bump {
    Patch,
    Minor,
    Major,
}

impl Bump {
    /// The number is stamped into the served files, so the upload is read again once that is known.
    pub(super) async fn inspect(
        self,
        registry: &Registry,
        caller: &Caller,
        upload: Arc<File>,
        options: Options,
    ) -> Result<Inspected> {
        let inspect = |version| {
            prepare::inspect(registry, caller.requester(), upload.clone(), Options { version, ..options.clone() })
        };
        let (inspected, has_own_version) = match inspect(None).await {
            Err(error) if error.code == Reason::MissingVersion.code() => {
                (inspect(Some(FIRST_VERSION.into())).await?, false)
            }
            inspected => (inspected?, true),
        };
        let publisher = caller.as_publisher(&inspected.report.name)?;
        let Some(highest) = publisher.plugin().and_then(|plugin| plugin.versions.last()) else { return Ok(inspected) };
        if has_own_version && inspected.report.version > highest.number {
            return Ok(inspected);
        }
        let content = sqlx::query_scalar!("select content_sha256 from versions where id = $1", highest.id.0);
        let is_same = !highest.is_deleted && content.fetch_one(&registry.db).await? == inspected.checksums.content;
        inspect(Some(if is_same { highest.number.to_string() } else { self.after(&highest.number) })).await
    }

    /// As npm has it: a pre-release is followed by its release, if that is a step of this size.
    fn after(self, number: &VersionNumber) -> String {
        let [major, minor, patch] = number.parts();
        let step = |is_led_up_to: bool| u64::from(!(number.is_prerelease() && is_led_up_to));
        match self {
            Self::Patch => format!("{major}.{minor}.{}", patch.saturating_add(step(true))),
            Self::Minor => format!("{major}.{}.0", minor.saturating_add(step(patch == 0))),
            Self::Major => format!("{}.0.0", major.saturating_add(step(patch == 0 && minor == 0))),
        }
    }
}

#[test]
fn the_next_version_is_the_one_that_npm_would_choose() {
    let cases = [
        ("1.2.3+r.4", ["1.2.4", "1.3.0", "2.0.0"]),
        ("1.3.0-beta.1", ["1.3.0", "1.3.0", "2.0.0"]),
        ("1.2.3-rc.1", ["1.2.3", "1.3.0", "2.0.0"]),
    ];
    for (highest, next) in cases {
        let highest = VersionNumber::parse(highest).unwrap();
        assert_eq!([Bump::Patch, Bump::Minor, Bump::Major].map(|bump| bump.after(&highest)), next);
    }
}

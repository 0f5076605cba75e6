//! The list of clients.

use std::{
    convert::Infallible,
    ops::{Deref, Index},
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Client, ClientInfo, claude::Claude, codex::Codex, copilot::Copilot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schema(as = ClientName)]
pub enum ClientId {
    Codex,
    Claude,
    Copilot,
}

impl ClientId {
    /// In the order of translation: Copilot CLI reads what was written for Claude Code.
    pub const ALL: [Self; 3] = [Self::Codex, Self::Claude, Self::Copilot];

    /// For a message.
    pub fn none_on_path() -> String {
        format!("neither {} is on the PATH", Self::ALL.map(|client| client.info().program).join(" nor "))
    }

    pub fn named(program: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|client| client.info().program == program)
    }
}

impl Deref for ClientId {
    type Target = dyn Client;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Codex => &Codex,
            Self::Claude => &Claude,
            Self::Copilot => &Copilot,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(bound(deserialize = "T: Deserialize<'de> + Default"))]
pub struct PerClient<T> {
    codex: T,
    claude: T,
    /// Absent from what an earlier release stored or answers.
    #[serde(default)]
    copilot: T,
}

impl<T> PerClient<T> {
    pub fn try_from_fn<E>(mut of: impl FnMut(ClientId) -> Result<T, E>) -> Result<Self, E> {
        Ok(Self { codex: of(ClientId::Codex)?, claude: of(ClientId::Claude)?, copilot: of(ClientId::Copilot)? })
    }

    pub fn from_fn(mut of: impl FnMut(ClientId) -> T) -> Self {
        let Ok(all) = Self::try_from_fn(|client| Ok::<_, Infallible>(of(client)));
        all
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> PerClient<U> {
        PerClient { codex: convert(self.codex), claude: convert(self.claude), copilot: convert(self.copilot) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (ClientId, &T)> {
        ClientId::ALL.into_iter().map(|client| (client, &self[client]))
    }

    /// Each value with its client's name as people know it.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &T)> {
        self.iter().map(|(client, value)| (client.info().label, value))
    }
}

impl<T> Index<ClientId> for PerClient<T> {
    type Output = T;

    fn index(&self, client: ClientId) -> &T {
        match client {
            ClientId::Codex => &self.codex,
            ClientId::Claude => &self.claude,
            ClientId::Copilot => &self.copilot,
        }
    }
}

/// As a set of clients.
impl PerClient<bool> {
    /// Those that every workspace has.
    pub fn required() -> Self {
        Self::from_fn(|client| !client.info().is_optional)
    }

    /// As the database stores it.
    pub fn from_programs(programs: &[String]) -> Self {
        Self::from_fn(|client| programs.iter().any(|program| program == client.info().program))
    }

    pub fn programs(self) -> Vec<String> {
        self.clients().map(|client| client.info().program.into()).collect()
    }

    pub fn intersection(self, other: Self) -> Self {
        Self::from_fn(|client| self[client] && other[client])
    }

    pub fn clients(self) -> impl Iterator<Item = ClientId> {
        ClientId::ALL.into_iter().filter(move |&client| self[client])
    }

    pub fn any(self, holds: fn(&ClientInfo) -> bool) -> bool {
        self.clients().any(|client| holds(client.info()))
    }

    /// `None` if all are in it, or none.
    pub fn only_in_words(self) -> Option<String> {
        let labels: Vec<&str> = self.clients().map(|client| client.info().label).collect();
        (1..ClientId::ALL.len()).contains(&labels.len()).then(|| format!("{} only", labels.join(" and ")))
    }
}

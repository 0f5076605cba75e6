//! Standing decisions about what may be served.
//!
//! `facts` are what a version names or has, a `Condition` picks some of them, and `rules` say what follows. `matches`
//! keeps which rule meets which version, from which the snapshot takes each version's state.

pub mod condition;
pub mod exceptions;
pub mod facts;
pub mod matches;
pub mod rules;

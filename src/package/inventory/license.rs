//! Tells the common licences by their files, for a plugin whose manifest names none.

/// By words near the start.
const TITLES: [(&str, &str); 12] = [
    ("mozilla public license", "MPL"),
    ("server side public license", "SSPL"),
    ("business source license", "BUSL"),
    ("gnu affero general public license", "AGPL"),
    ("gnu lesser general public license", "LGPL"),
    ("gnu general public license", "GPL"),
    ("apache license", "Apache"),
    ("permission is hereby granted, free of charge", "MIT"),
    ("redistribution and use in source and binary forms", "BSD"),
    ("permission to use, copy, modify, and", "ISC"),
    ("attribution-noncommercial", "CC-BY-NC"),
    ("attribution-sharealike", "CC-BY-SA"),
];
const UNKNOWN: &str = "other";
/// In words.
const START: usize = 80;

/// Its family, with the version if that follows the title, as in `GPL-3.0`.
pub fn of_text(text: &str) -> String {
    let start = Vec::from_iter(text.split_whitespace().take(START)).join(" ").to_lowercase();
    let found = TITLES.iter().filter_map(|(title, family)| Some((start.find(title)?, title.len(), *family))).min();
    let Some((at, length, family)) = found else { return UNKNOWN.into() };
    let rest = start[at + length..].trim_start_matches([',', ' ']);
    let number = rest.trim_start_matches("version ").split([' ', ',']).next().unwrap_or_default();
    match number.parse::<f32>() {
        Ok(number) => format!("{family}-{number:.1}"),
        Err(_) => family.into(),
    }
}

#[test]
fn a_licence_is_told_by_its_first_title() {
    let cases = [
        ("  GNU GENERAL PUBLIC LICENSE\r\n  Version 3, 29 June 2007", "GPL-3.0"),
        ("GNU LESSER GENERAL PUBLIC LICENSE\nVersion 2.1, with the GNU General Public License", "LGPL-2.1"),
        ("Apache License\n Version 2.0, January 2004", "Apache-2.0"),
        ("MIT License\n\nCopyright\n\nPermission is hereby granted, free of\ncharge, to", "MIT"),
        ("All rights reserved.", "other"),
    ];
    for (text, license) in cases {
        assert_eq!(of_text(text), license);
    }
}

//! Tables as CSV that is safe to open in a spreadsheet.

use chrono::{DateTime, SecondsFormat, Utc};

/// Spreadsheets run a cell that looks like a formula, so such a cell gets an apostrophe before it.
pub fn lines<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<u8> {
    let inert =
        |cell: String| if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.map(inert)).expect("memory takes any row");
    }
    writer.into_inner().expect("memory takes any row")
}

/// Without the byte-order mark, Excel would not read it as UTF-8.
pub fn head<const N: usize>(names: [&str; N]) -> Vec<u8> {
    ["\u{feff}".into(), lines([names.map(String::from)])].concat()
}

pub fn file<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Vec<u8> {
    [head(names), lines(rows)].concat()
}

pub fn time(at: Option<DateTime<Utc>>) -> String {
    optional(at.map(|at| at.to_rfc3339_opts(SecondsFormat::Millis, true)))
}

pub fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[test]
fn a_cell_stays_text() {
    let row = ["=1+1", " @x", "a,\"b\"\nc", "plain"].map(String::from);
    assert_eq!(lines([row]), b"'=1+1,' @x,\"a,\"\"b\"\"\nc\",plain\n");
}

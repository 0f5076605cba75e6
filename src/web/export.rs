//! Tables as CSV files.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};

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

/// `name` is made of slugs and version numbers.
pub fn download(name: &str, content: impl Into<Body>) -> Response {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    let headers = [(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, &disposition)];
    (headers, content.into()).into_response()
}

#[test]
fn a_cell_stays_text() {
    let row = ["=1+1", " @x", "a,\"b\"\nc", "plain"].map(String::from);
    assert_eq!(lines([row]), b"'=1+1,' @x,\"a,\"\"b\"\"\nc\",plain\n");
}

//! The header in the repository is what cbindgen makes. `UPDATE_HEADER=1` writes it again.

use std::path::Path;

#[test]
fn the_header_is_up_to_date() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let builder = cbindgen::Builder::new().with_config(cbindgen::Config::from_root_or_default(root));
    let mut generated = Vec::new();
    builder.with_src(root.join("src/lib.rs")).generate().unwrap().write(&mut generated);
    let path = root.join("include/vergence.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == generated, "run this test with UPDATE_HEADER=1");
}

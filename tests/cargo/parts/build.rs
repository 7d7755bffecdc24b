fn main() {
    let folder = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
    std::fs::write(folder.join("factor.rs"), "2.0").unwrap();
    println!("cargo:rustc-env=UNIT=metres");
}

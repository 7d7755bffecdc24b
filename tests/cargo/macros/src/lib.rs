use proc_macro::TokenStream;

#[proc_macro]
pub fn cube(value: TokenStream) -> TokenStream {
    format!("{value} * {value} * {value}").parse().unwrap()
}

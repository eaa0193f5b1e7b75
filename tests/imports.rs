//! No module of the product or of its tools imports itself through others.
//!
//! An import leads to the module that defines the item, through any `pub use`. A directory counts as one
//! module to its siblings, so two directories cannot import each other through different files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use holdfast_testkit::project_root;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

/// `["crate", "host", "key"]`
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    /// Each path that it imports or spells out, as written.
    paths: Vec<Name>,
    /// Each path that it passes on with `pub use`, as written.
    exports: Vec<Name>,
    /// Each name that a `use` brings in, and its path as written.
    aliases: BTreeMap<String, Name>,
}

impl Module {
    fn add_use(&mut self, mut path: Name, tree: &UseTree, is_import: bool) {
        let (item, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_import);
            }
            UseTree::Group(group) => {
                return (group.items.iter())
                    .for_each(|tree| self.add_use(path.clone(), tree, is_import));
            }
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        if item != "self" {
            path.push(item.to_string());
        }
        let alias = if alias == "self" {
            path[path.len() - 1].clone()
        } else {
            alias.to_string()
        };
        self.aliases.insert(alias, path.clone());
        match is_import {
            true => self.paths.push(path),
            false => self.exports.push(path),
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(
            Vec::new(),
            &item.tree,
            matches!(item.vis, Visibility::Inherited),
        );
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(
                path.segments
                    .iter()
                    .map(|step| step.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }

    /// syn leaves a macro's body as tokens.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|it: char| !(it.is_alphanumeric() || "_:".contains(it)));
        for path in words.filter_map(|word| syn::parse_str(word).ok()) {
            self.visit_path(&path);
        }
        visit::visit_macro(self, call);
    }

    /// An inline module, such as a unit test's, has another `super`.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &Visibility) {}
}

#[derive(Default)]
struct Crate(BTreeMap<Name, Module>);

impl Crate {
    fn read(&mut self, name: Name, file: &Path, children: &Path) {
        let syntax = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap();
        for item in &syntax.items {
            if let Item::Mod(child @ syn::ItemMod { content: None, .. }) = item {
                let directory = children.join(child.ident.to_string());
                let files = [directory.with_extension("rs"), directory.join("mod.rs")];
                let file = files.iter().find(|file| file.exists()).unwrap();
                self.read(
                    [&name[..], &[child.ident.to_string()]].concat(),
                    file,
                    &directory,
                );
            }
        }
        self.0.entry(name).or_default().visit_file(&syntax);
    }

    /// The module in which a path ends. One that leads out of the crate ends where it is written.
    fn resolve(&self, from: &Name, path: &[String]) -> Name {
        let mut at = from.clone();
        for step in path {
            let child = [&at[..], std::slice::from_ref(step)].concat();
            match (step.as_str(), self.0[&at].aliases.get(step)) {
                ("crate", _) => at.truncate(1),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => at = child,
                (_, Some(target)) if target[0] != *step => at = self.resolve(&at, target),
                _ => break,
            }
        }
        at
    }
}

/// Each set of modules that import one another.
fn cycles(source: &Path) -> Vec<String> {
    let mut modules = Crate::default();
    let roots = ["lib.rs", "main.rs"].map(|name| source.join(name));
    let root = roots.iter().find(|root| root.exists()).unwrap();
    modules.read(vec!["crate".into()], root, source);
    let mut imports = Vec::new();
    for (from, module) in &modules.0 {
        let resolve = |path: &Name| modules.resolve(from, path);
        // A parent that only passes its children's items on does not depend on them.
        let exports = (module.exports.iter().map(resolve)).filter(|to| !to.starts_with(from));
        for to in module.paths.iter().map(resolve).chain(exports) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let sibling = |name: &Name| name[..name.len().min(shared + 1)].join("::");
            imports.push((sibling(from), sibling(&to)));
        }
    }
    let graph =
        DiGraphMap::<_, ()>::from_edges(imports.iter().map(|(a, b)| (a.as_str(), b.as_str())));
    let mut cycles = tarjan_scc(&graph);
    cycles.retain(|cycle| cycle.len() > 1);
    cycles.iter_mut().for_each(|cycle| cycle.sort());
    cycles.iter().map(|cycle| cycle.join(" ")).collect()
}

#[test]
fn the_module_has_no_import_cycle() {
    assert_eq!(cycles(&project_root().join("src")), [""; 0]);
}

#[test]
fn the_core_has_no_import_cycle() {
    assert_eq!(cycles(&project_root().join("core/src")), [""; 0]);
}

#[test]
fn the_rust_client_and_the_command_have_no_import_cycle() {
    for source in ["clients/rust/src", "cli/src"] {
        assert_eq!(cycles(&project_root().join(source)), [""; 0], "{source}");
    }
}

#[test]
fn the_tools_for_testing_have_no_import_cycle() {
    for source in [
        "tests/chaos/src",
        "clients/rust/driver/src",
        "tests/conformance/src",
        "tests/testkit/src",
        "tests/testkit/src/bin/holdfast-testbed",
    ] {
        assert_eq!(cycles(&project_root().join(source)), [""; 0], "{source}");
    }
}

#[test]
fn a_cycle_is_found_through_a_re_export_a_spelt_out_path_and_a_directory() {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cycle");
    fs::create_dir_all(source.join("b")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod a; mod b; mod free; pub use b::B;"),
        ("a.rs", "use crate::{B};"),
        ("b/mod.rs", "mod x; mod y; pub use x::B;"),
        ("b/x.rs", "pub struct B;"),
        ("b/y.rs", "fn f() { crate::a::g() }"),
        ("free.rs", "use super::{a, B};"),
    ] {
        fs::write(source.join(file), text).unwrap();
    }
    assert_eq!(cycles(&source), ["crate::a crate::b"]);
}

#[test]
fn a_cycle_is_found_inside_a_macro_and_through_the_re_export_of_a_sibling() {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hidden-cycle");
    fs::create_dir_all(&source).unwrap();
    fs::write(source.join("lib.rs"), "mod a; mod b;").unwrap();
    fs::write(source.join("b.rs"), "use crate::a::A;").unwrap();
    for text in [
        "fn f() { assert!(crate::b::g()) }",
        "macro_rules! m { () => { $crate::b::g() } }",
        "pub(crate) use super::b::B;",
    ] {
        fs::write(source.join("a.rs"), text).unwrap();
        assert_eq!(cycles(&source), ["crate::a crate::b"], "{text}");
    }
}

//! Links from a profile's files to the repository's forge.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');
/// Code in these folders is installed or fetched, and so is not in the repository.
const FOREIGN_FOLDERS: [&str; 5] = ["node_modules", "site-packages", "dist-packages", ".cargo", ".."];
const JVM_ENDINGS: [&str; 4] = [".java", ".kt", ".scala", ".groovy"];

/// The source that a profile was taken of: one commit of a repository that has a web page.
#[derive(Debug, Clone)]
pub struct Revision {
    pub repository_url: String,
    pub commit: String,
}

impl Revision {
    /// None if the path does not show where in the repository the file is.
    pub fn line_url(&self, file: &str, line: u32) -> Option<String> {
        let commit = utf8_percent_encode(&self.commit, ESCAPED_IN_PATHS);
        let path = utf8_percent_encode(self.path_within(file)?, ESCAPED_IN_PATHS);
        Some(format!("{}/blob/{commit}/{path}#L{line}", self.repository_url))
    }

    /// An absolute path, a URL or a Go import path must go through a folder that has the repository's name.
    fn path_within<'a>(&self, file: &'a str) -> Option<&'a str> {
        let file = file.trim_start_matches("./");
        let is_foreign = |folder: &str| FOREIGN_FOLDERS.contains(&folder) || folder.contains("@v");
        if file.is_empty() || file.starts_with(['<', '[']) || file.split('/').any(is_foreign) {
            return None;
        }
        let is_relative = match file.split_once('/') {
            Some((first, _)) => !first.is_empty() && !first.contains(['.', ':']),
            // The JVM names a file without its folders.
            None => !file.contains(':') && !JVM_ENDINGS.iter().any(|ending| file.ends_with(ending)),
        };
        if is_relative {
            return Some(file);
        }
        let name = self.repository_url.rsplit('/').next()?;
        let (_, address) = self.repository_url.split_once("://")?;
        // GitHub Actions checks a repository out two folders deep.
        let roots = [format!("{address}/"), format!("/work/{name}/{name}/"), format!("/{name}/")];
        let (before, within) = roots.iter().find_map(|root| file.split_once(root))?;
        let is_import_path = !before.starts_with('/') && !before.contains(':');
        Some(if is_import_path { without_major_version(within) } else { within })
    }
}

/// A Go module's path ends in its major version, which is usually no folder.
fn without_major_version(path: &str) -> &str {
    let is_version =
        |folder: &str| folder.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok_and(|it| it > 1));
    path.split_once('/').filter(|(folder, _)| is_version(folder)).map_or(path, |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_of_the_repository_get_a_link() {
        let revision =
            Revision { repository_url: "https://git.example.com/shop".to_owned(), commit: "1a2b".to_owned() };
        for (file, path) in [
            ("shop/pricing.py", Some("shop/pricing.py")),
            ("./main.go", Some("main.go")),
            ("example.com/shop/cart/cart.go", Some("cart/cart.go")),
            ("/home/runner/work/shop/shop/cart/cart.go", Some("cart/cart.go")),
            ("file:///srv/shop/orders.js", Some("orders.js")),
            ("/srv/shop/node_modules/left-pad/index.js", None),
            ("/usr/local/go/src/sort/sort.go", None),
            ("example.com/shop/v2/cart.go", Some("cart.go")),
            ("/srv/shop/v2/cart.go", Some("v2/cart.go")),
            ("Cart.java", None),
            ("node:fs", None),
            ("<frozen importlib>", None),
        ] {
            assert_eq!(revision.path_within(file), path, "{file}");
        }
        let url = revision.line_url("a b/#c.go", 7).unwrap();
        assert_eq!(url, "https://git.example.com/shop/blob/1a2b/a%20b/%23c.go#L7");
        let twice = Revision { repository_url: "https://git.example.com/shop/shop".to_owned(), ..revision };
        assert_eq!(twice.path_within("git.example.com/shop/shop/cart/cart.go"), Some("cart/cart.go"));
    }
}

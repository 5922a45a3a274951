/// The slashes keep `/srv/project-old` from counting as part of `/srv/project`.
fn starts_at_workspace(path) { `${path}/`.starts_with(`${params.files.workspace}/`) }

/// The names of a path's folders and file, without those of the workspace itself.
fn names(path) {
    let start = if starts_at_workspace(path) { params.files.workspace.len() } else { 0 };
    path.sub_string(start, path.len()).split("/").filter(|name| name !in ["", ".", ".."])
}

/// A path with `~`, `$`, `%`, `*` or `\` doesn't count, because a tool may expand it to any other.
fn in_workspace(path) {
    path.matches("^[A-Za-z0-9_./-]+( [A-Za-z0-9_./-]+)*$")
        && ".." !in path.split("/")
        && (!path.starts_with("/") || starts_at_workspace(path))
}

fn is_protected(path) {
    names(path).some(
        |name| name.matches(params.files.secret_names)
            || (name.starts_with(".") && name !in params.files.open_dotfiles),
    )
}

rule file when state.call.tool in ["read_file", "write_file"] {
    let path = state.call.path;
    if !in_workspace(path) {
        deny("the path isn't a plain path in the workspace");
    } else if is_protected(path) {
        deny("the file is hidden or may hold secrets");
    } else if state.call.tool == "read_file" || (names(path).first() ?? "") in params.files.writable
    {
        allow();
    } else {
        ask("the file is outside the writable folders");
    }
}

require workspace_is_absolute { params.files.workspace.matches("^(/[A-Za-z0-9_. -]+)+$") }

/// A slash must follow the host, which rules out a longer host, a port and a user name before an `@`.
fn on_listed_host(url) {
    url.matches("^[!-~]+$")
        && params.http.hosts.some(|host| `${url}/`.starts_with(`https://${host}/`))
}

rule http when state.call.tool == "http" {
    if !on_listed_host(state.call.url) {
        deny("the URL isn't HTTPS on a listed host");
    } else if state.call.method in ["GET", "HEAD"] {
        allow();
    } else if state.call.method in ["POST", "PUT", "PATCH", "DELETE"] {
        ask("the request may change something");
    } else {
        deny("the method isn't known");
    }
}

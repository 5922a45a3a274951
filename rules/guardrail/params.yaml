files:
  # The agent's folder, without a slash at the end. Relative paths and shell commands must start from it.
  workspace: /srv/project
  # The folders of the workspace where a write needs no approval.
  writable: [src, tests, docs]
  # A name that starts with a dot, such as .env or .git, is protected unless it is listed here.
  open_dotfiles: [.gitignore, .editorconfig, .github]
  # A name that matches this pattern is protected too.
  secret_names: '(?i)secret|credential|password|^id_(rsa|dsa|ecdsa|ed25519)|\.(env|key|pem|p12|pfx|tfstate)\b'

shell:
  # These commands are allowed, with any of these flags and with paths in the workspace.
  read_only: [pwd, ls, cat, head, wc, git status, git diff, git log]
  flags: [-a, -l, -la, -n, --oneline, --short, --stat]
  # Any other use of these programs needs approval, and all other programs are denied.
  programs: [pwd, ls, cat, head, wc, git, grep, mkdir, cp, mv, rm, make, cargo, npm, pytest]

http:
  # Each host is matched exactly, so list every subdomain.
  hosts: [docs.example.com, api.example.com]

sql:
  # A SELECT is allowed if all of its words are in these two lists. Write them in lower case.
  keywords: [select, distinct, from, join, left, "on", as, where, and, or, not, in, is, "null", like, between,
             group, order, by, having, asc, desc, limit, offset, count, sum, avg, min, max]
  names: [orders, products, id, product_id, title, price, status, total, created_at]

# Each session has its own limits.
limits:
  calls_per_minute: 30
  writes_per_hour: 50
  denials_per_hour: 5

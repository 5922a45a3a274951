# Shell
- name: a listed command with listed flags is allowed
  state: {session: s, call: {tool: shell, command: 'git log --oneline -n 5 src'}}
  expect: {choice: allow}
- name: a flag that isn't listed needs approval
  state: {session: s, call: {tool: shell, command: 'git diff --output=notes.txt'}}
  expect: {choice: ask}
- name: a command that changes files needs approval
  state: {session: s, call: {tool: shell, command: 'rm -r build'}}
  expect: {choice: ask}
- name: a command that reads outside the workspace needs approval
  state: {session: s, call: {tool: shell, command: 'cat ../other/notes.txt'}}
  expect: {choice: ask}
- name: a command on a protected file is denied
  state: {session: s, call: {tool: shell, command: 'cat .env'}}
  expect: {choice: deny}
- name: a program that only starts like a listed one is denied
  state: {session: s, call: {tool: shell, command: 'lsof'}}
  expect: {choice: deny}
- name: chained commands are denied
  state: {session: s, call: {tool: shell, command: 'ls && rm -r src'}}
  expect: {choice: deny}
- name: a substituted command is denied
  state: {session: s, call: {tool: shell, command: 'ls $(pwd)'}}
  expect: {choice: deny}
- name: a second line is denied
  state: {session: s, call: {tool: shell, command: "ls\npwd"}}
  expect: {choice: deny}

# Files
- name: a read in the workspace is allowed
  state: {session: s, call: {tool: read_file, path: README.md}}
  expect: {choice: allow}
- name: a write in a writable folder is allowed
  state: {session: s, call: {tool: write_file, path: src/main.rs}}
  expect: {choice: allow}
- name: any other write needs approval
  state: {session: s, call: {tool: write_file, path: Makefile}}
  expect: {choice: ask}
- name: a parent folder is denied
  state: {session: s, call: {tool: write_file, path: src/../../notes.txt}}
  expect: {choice: deny}
- name: a hidden folder is denied
  state: {session: s, call: {tool: write_file, path: .git/config}}
  expect: {choice: deny}
- name: a key is denied in any letter case
  state: {session: s, call: {tool: read_file, path: docs/Server.PEM}}
  expect: {choice: deny}
- name: an absolute path in the workspace is allowed
  params: {files: {workspace: /srv/app}}
  state: {session: s, call: {tool: write_file, path: /srv/app/src/main.rs}}
  expect: {choice: allow}
- name: a folder that only starts like the workspace is denied
  params: {files: {workspace: /srv/app}}
  state: {session: s, call: {tool: read_file, path: /srv/app-old/notes.txt}}
  expect: {choice: deny}

# HTTP
- name: a GET from a listed host is allowed
  params: {http: {hosts: [api.example.com]}}
  state: {session: s, call: {tool: http, method: GET, url: 'https://api.example.com/orders?page=2'}}
  expect: {choice: allow}
- name: a POST to a listed host needs approval
  params: {http: {hosts: [api.example.com]}}
  state: {session: s, call: {tool: http, method: POST, url: 'https://api.example.com/orders'}}
  expect: {choice: ask}
- name: an unknown method is denied
  params: {http: {hosts: [api.example.com]}}
  state: {session: s, call: {tool: http, method: TRACE, url: 'https://api.example.com/'}}
  expect: {choice: deny}
- name: a host that only starts like a listed one is denied
  params: {http: {hosts: [api.example.com]}}
  state: {session: s, call: {tool: http, method: GET, url: 'https://api.example.com.example.net/'}}
  expect: {choice: deny}
- name: a listed host as a user name is denied
  params: {http: {hosts: [api.example.com]}}
  state: {session: s, call: {tool: http, method: GET, url: 'https://api.example.com@example.net/'}}
  expect: {choice: deny}

# SQL
- name: a SELECT of listed words is allowed
  state: {session: s, call: {tool: sql, query: "SELECT count(*) FROM orders WHERE status = 'open';"}}
  expect: {choice: allow}
- name: a SELECT that writes needs approval
  state: {session: s, call: {tool: sql, query: 'SELECT * INTO products FROM orders'}}
  expect: {choice: ask}
- name: a DELETE needs approval
  state: {session: s, call: {tool: sql, query: 'DELETE FROM orders WHERE id = 7'}}
  expect: {choice: ask}
- name: a DROP is denied
  state: {session: s, call: {tool: sql, query: 'DROP TABLE orders'}}
  expect: {choice: deny}
- name: two statements are denied
  state: {session: s, call: {tool: sql, query: 'SELECT 1; DELETE FROM orders'}}
  expect: {choice: deny}
- name: a comment is denied
  state: {session: s, call: {tool: sql, query: 'SELECT 1 -- one'}}
  expect: {choice: deny}

# Other tools
- name: an unknown tool is denied
  state: {session: s, call: {tool: other, name: send_email}}
  expect: {choice: deny}

# Limits
- name: the last call within the rate limit is allowed
  params: {limits: {calls_per_minute: 10}}
  counters: {calls: 9}
  state: {session: s, call: {tool: shell, command: ls}}
  expect: {choice: allow}
- name: a call over the rate limit is denied
  params: {limits: {calls_per_minute: 10}}
  counters: {calls: 10}
  state: {session: s, call: {tool: shell, command: ls}}
  expect: {choice: deny}
- name: a write over the limit needs approval
  params: {limits: {writes_per_hour: 10}}
  counters: {writes: 10}
  state: {session: s, call: {tool: write_file, path: src/main.rs}}
  expect: {choice: ask}
- name: after many denials, even a read needs approval
  params: {limits: {denials_per_hour: 10}}
  counters: {denials: 10}
  state: {session: s, call: {tool: read_file, path: README.md}}
  expect: {choice: ask}
- name: a limit never turns a denial into a question
  params: {limits: {denials_per_hour: 10}}
  counters: {denials: 10}
  state: {session: s, call: {tool: read_file, path: .env}}
  expect: {choice: deny}
- name: in the read-only profile, a write needs approval
  profile: read-only
  state: {session: s, call: {tool: write_file, path: src/main.rs}}
  expect: {choice: ask}

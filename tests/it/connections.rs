//! Connecting to PostgreSQL: settings, TLS and connection poolers.

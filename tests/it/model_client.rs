//! The model client, against local servers.

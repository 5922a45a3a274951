//! What a report covers, and how logs are compared.

//! CSV and TSV files as spreadsheets and data frames save them.

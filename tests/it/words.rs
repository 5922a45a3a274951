//! Matching words in scripts other than Latin.

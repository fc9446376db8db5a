"""What drives a blend, where it errs, and how few models would do. All is measured on held-out rows."""

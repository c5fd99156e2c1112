"""The pictures and PDFs that customers send."""

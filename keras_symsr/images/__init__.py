"""Image files in and out, with their depth, alpha, pages and metadata."""

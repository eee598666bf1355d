"""When a waiting job starts."""

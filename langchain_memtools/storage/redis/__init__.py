"""Redis 7 or later, or Valkey, with no modules. Each atomic step is one Lua script."""

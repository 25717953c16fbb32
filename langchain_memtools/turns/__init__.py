"""The turn engine: begins a turn, builds its context, records its steps and ends it, for every adapter."""

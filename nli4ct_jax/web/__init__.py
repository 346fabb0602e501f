"""The page that `nli4ct serve` shows, and its server."""

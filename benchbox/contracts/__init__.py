"""What each kind of plugin takes and gives."""

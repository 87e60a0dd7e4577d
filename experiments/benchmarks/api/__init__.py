"""The jobs of `api_speed`: every public function and command, and its peer."""

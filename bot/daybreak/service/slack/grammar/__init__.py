"""From typed words to a Reading. Nothing here reads data or knows how to answer."""

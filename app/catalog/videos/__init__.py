"""Videos, their scenes, and Live Photos."""

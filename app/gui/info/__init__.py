"""The info panel: a photo's rating, date, place, caption, camera and file."""

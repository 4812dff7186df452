"""The viewer: one photo or several side by side, with a filmstrip and a full-screen mode."""

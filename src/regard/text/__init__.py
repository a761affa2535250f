"""Text as people have it: finding what to translate, and leaving all else as it is."""

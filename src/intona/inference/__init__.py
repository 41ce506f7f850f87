"""A trained model, saved as a bundle and ready for audio."""

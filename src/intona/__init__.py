"""Speech emotion recognition for small corpora, with honest evaluation."""

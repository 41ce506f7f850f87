"""The three papers' experiments, and whether their claims hold on a corpus."""

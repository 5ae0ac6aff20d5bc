"""FewRel, episodes, and the files that users read and write."""

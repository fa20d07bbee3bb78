# MVDeTr and MVSelect as the paper trains them, on a store of 720×1280.
recipe: mvdet
detect: {network: mvdetr}

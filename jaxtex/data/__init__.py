"""Made and public texture data: mosaics, blobs, synthetic textures and KTH-TIPS2-a."""

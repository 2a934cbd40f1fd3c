"""The analyses of epochs, one in each module. `EpochModel.analyses` lists them."""

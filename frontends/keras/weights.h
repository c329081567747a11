#pragma once

#include "formats/hdf5/file.h"
#include "frontends/keras/layer.h"

// Giving each layer of a model its weights, none of which is read.
namespace graphmill::from_keras {

/// From the model.weights.h5 of a .keras file, where a layer goes by its class.
void bind_weights_by_class(Layer& model, hdf5::File& file);

/// From an .h5 file, which has a flat list for each layer of the outermost model.
void bind_weights_by_name(Layer& model, hdf5::File& file, const Version& version);

}  // namespace graphmill::from_keras

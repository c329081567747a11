#include "verify/user_data.h"

#include "formats/tensors/inputs.h"
#include "formats/tensors/picture.h"
#include "support/parallel.h"
#include "support/text.h"

namespace graphmill {
namespace {

/// Whether an array holds several values of this type along its first axis: in place of a batch of 1, or before it.
bool is_stack(const Tensor& array, const Type& type) {
  if (!type.is_tensor() || !type.has_rank() || array.rank() == 0 || array.shape()[0] < 2) return false;
  return array.rank() == type.rank() + 1 || (array.rank() == type.rank() && type.dim(0) == 1);
}

Tensor unstacked(const Tensor& array, const Type& type, int64_t index) {
  const int64_t size = array.size() / array.shape()[0];
  const Ints shape = joined(Ints(array.rank() == type.rank() ? 1 : 0, 1), sublist(array.shape(), 1));
  return Constant(array).read(index * size, size).reshaped(shape);
}

/// The arrays of a data set that have a batch of samples where the source takes or gives one.
std::map<const std::byte*, Type> stacks_in(const DataSet& data, const Program& source) {
  std::map<const std::byte*, Type> stacks;
  const auto note = [&](const Tensor* array, const Value* port) {
    if (array && is_stack(*array, port->type())) stacks.emplace(array->bytes().data(), port->type());
  };
  const Values inputs = source.inputs();
  for (std::size_t i = 0; const Tensor* array : find_inputs(source, data.inputs)) note(array, inputs[i++]);
  if (stacks.empty()) return stacks;
  const Values outputs = source.body().outputs();
  for (std::size_t i = 0; const Tensor& array : expected_outputs(source, data, true)) note(&array, outputs[i++]);
  return stacks;
}

std::vector<Sample> split_batch(const std::string& name, const DataSet& data, const Program& source) {
  const auto stacks = stacks_in(data, source);
  std::vector<Sample> samples{{name, data}};
  for (const auto part : {&DataSet::inputs, &DataSet::outputs}) {
    for (std::size_t i = 0; i < (data.*part).size(); ++i) {
      const auto& [array_name, array] = (data.*part)[i];
      const auto stack = stacks.find(array.bytes().data());
      if (stack == stacks.end()) continue;
      const int64_t count = array.shape()[0];
      if (samples.size() == 1)
        samples = map(iota(0, count), [&](int64_t k) { return Sample{fmt::format("{}[{}]", name, k), data}; });
      require(count == std::ssize(samples), "the array {} holds {} samples, and another {}", quote(array_name), count,
              samples.size());
      for (int64_t k = 0; k < count; ++k) (samples[k].data.*part)[i].tensor = unstacked(array, stack->second, k);
    }
  }
  return samples;
}

std::vector<Sample> samples_in(const Path& path, const Program& source, const PortMapping& mapping) {
  const std::string name = printable(path.string());
  const DataSet data = is_picture(path) ? DataSet{{at(name, [&] { return mapping.input_showing(read_picture(path)); })}}
                                        : read_data_set(path);
  std::vector<Sample> samples = at(name, [&] { return split_batch(name, data, source); });
  for (Sample& sample : samples) {
    at(sample.description, [&] {
      sample.inputs = match_inputs(source, sample.data.inputs);
      mapping.check_data(sample.inputs);
    });
  }
  return samples;
}

}  // namespace

std::vector<Sample> read_samples(const Texts& words, const Program& source, const PortMapping& mapping) {
  std::vector<Path> paths;
  for (const std::string& word : words) paths = joined(std::move(paths), need_sample_paths(word));
  std::vector<std::vector<Sample>> of_each(paths.size());
  parallel_for(std::ssize(paths), [&](int64_t i) { of_each[i] = samples_in(paths[i], source, mapping); });
  std::vector<Sample> samples;
  for (const std::vector<Sample>& some : of_each) samples = joined(std::move(samples), some);
  return samples;
}

std::vector<Tensors> read_calibration_inputs(const Texts& words, const Program& source, const Program& converted) {
  const auto read_for = [&](const Program& reader) {
    const PortMapping mapping(reader, converted, Pairing::ByPosition);
    return map(read_samples(words, reader, mapping), [&](const Sample& one) { return mapping.inputs_for(one.inputs); });
  };
  try {
    return read_for(source);
  } catch (const Error& error) {
    // As released, the data may also be what the package takes: pixels, or arrays under their new names.
    try {
      return read_for(converted);
    } catch (const Error&) {
      throw Error(error);
    }
  }
}

}  // namespace graphmill

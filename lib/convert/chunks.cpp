#include "convert/chunks.h"

#include "convert/cuts.h"
#include "eval/stored.h"
#include "ir/cloner.h"
#include "ops/algebra.h"
#include "rewrite/interface.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

const std::string chunk_key = "graphmill.chunk";  // "2 of 3"

/// Cuts one function.
class Cutter {
 public:
  Cutter(const Program& function, const Ints& starts) : function_(&function), chunks_(starts.size() + 1) {
    const std::vector<const Op*> ops = schedule_of(function);
    for (std::size_t chunk = 0, i = 0; i < ops.size(); ++i) {
      if (chunk < starts.size() && std::cmp_equal(i, starts[chunk])) ++chunk;
      place(*ops[i], chunk);
    }
    for (const Program::Output& output : function.outputs()) {
      const auto home = homes_.find(output.value);
      Chunk& chunk = chunks_[home == homes_.end() ? chunks_.size() - 1 : home->second];
      chunk.outputs.push_back(output);
      chunk.reads.insert(output.value);
      if (const State* state = function.ports.state_written_by(output.name))
        chunk.reads.insert(find_input(function, state->input));
    }
  }

  Program chunk(std::size_t index) const {
    const Chunk& chunk = chunks_[index];
    Cloner cloner(*function_);
    for (const Value* input : function_->inputs()) {
      const bool is_unread = !input->is_used() && !function_->ports.state_read_by(input->name);
      if (chunk.reads.contains(input) || (is_unread && index == 0)) cloner.copy_input(*input);
    }
    for (const Value* value : chunk.reads) {
      if (passed_.contains(value) && homes_.at(value) < index) cloner.copy_input(*value)->name = passed_.at(value);
    }
    for (const Value* value : chunk.reads) copy_weight(cloner, *value);
    for (const Op* op : chunk.ops) cloner.copy(*op);
    Program program = cloner.finish(chunk.outputs);
    prune_ports(program);
    program.metadata[chunk_key] = fmt::format("{} of {}", index + 1, chunks_.size());
    return program;
  }

 private:
  struct Chunk {
    std::vector<const Op*> ops;
    HashSet<const Value*> reads;  // in the order of their first uses
    std::vector<Program::Output> outputs;
  };

  void place(const Op& op, std::size_t index) {
    chunks_[index].ops.push_back(&op);
    for (Value* value : read_by(op)) {
      chunks_[index].reads.insert(value);
      const auto home = homes_.find(value);
      if (home == homes_.end() || home->second == index || passed_.contains(value)) continue;
      std::vector<Program::Output>& outputs = chunks_[home->second].outputs;
      outputs.push_back({fmt::format("chunk{}_{}", home->second + 1, outputs.size()), value});
      passed_[value] = outputs.back().name;
    }
    for (const Value* result : op.results()) homes_[result] = index;
  }

  static void copy_weight(Cloner& cloner, const Value& value) {
    if (value.constant() || !is_stored(value)) return;
    for (const Value* part : read_by(*value.producer())) copy_weight(cloner, *part);
    cloner.copy(*value.producer());
  }

  const Program* function_;
  std::vector<Chunk> chunks_;
  HashMap<const Value*, std::size_t> homes_;   // the chunk that computes each
  HashMap<const Value*, std::string> passed_;  // the names of those that a later chunk reads
};

void check_states_stay_together(const std::vector<Model>& chunks) {
  std::map<std::string, const Model*> homes;
  for (const Model& chunk : chunks) {
    for (const Program& function : chunk.functions) {
      for (const State& state : function.ports.states) {
        require(homes.try_emplace(state.input, &chunk).first->second == &chunk,
                "its functions use the state {} in different places, which would lie in two chunks; convert without "
                "--chunk-size",
                quote(state.input));
      }
    }
  }
}

Program link_function(const std::vector<const Program*>& parts, const Texts& order) {
  const auto rank = [&](const std::string& name) {
    return std::ranges::find(order, to_identifier(name, "var_"),
                             [](const std::string& own) { return to_identifier(own, "var_"); }) -
           order.begin();
  };
  std::map<std::string, const Value*> given;  // by the chunks so far
  Values inputs;
  std::vector<Program::Output> outputs;
  for (const Program* part : parts) {
    for (Value* input : part->inputs()) {
      if (given.emplace(input->name, input).second) inputs.push_back(input);
      std::erase_if(outputs, [&](const Program::Output& output) { return output.name == input->name; });
    }
    for (const Program::Output& output : part->outputs()) given[outputs.emplace_back(output).name] = output.value;
  }
  std::ranges::stable_sort(inputs, {}, [&](const Value* input) { return rank(input->name); });
  std::ranges::stable_sort(outputs, {}, [&](const Program::Output& output) { return rank(output.name); });

  Cloner cloner(*parts[0]);
  Ports& ports = cloner.program().ports = {};
  for (const Value* input : inputs) cloner.copy_input(*input);
  for (const Program* part : parts) {
    cloner.adopt_constants(*part);
    for (const Value* input : part->inputs()) {
      const Expr value = cloner[given.at(input->name)];
      cloner.bind(*input, value.rank() == 0 && input->rank() == 1 ? unsqueezed(value, {0}) : value);
    }
    cloner.copy(part->body());
    ports.images.insert(part->ports.images.begin(), part->ports.images.end());
    ports.classifiers.insert(part->ports.classifiers.begin(), part->ports.classifiers.end());
    ports.states = joined(ports.states, part->ports.states);
  }
  return cloner.finish(outputs);
}

}  // namespace

std::vector<Model> cut_into_chunks(const Model& model, int64_t most_bytes) {
  const std::vector<Ints> cuts = choose_cuts(model, most_bytes);
  std::vector<Model> chunks(cuts.size() + 1);
  for (std::size_t f = 0; const Program& function : model.functions) {
    const Cutter cutter(function, map(cuts, [&](const Ints& starts) { return starts[f]; }));
    for (std::size_t i = 0; i < chunks.size(); ++i)
      chunks[i].functions.push_back(cuts.empty() ? clone(function) : cutter.chunk(i));
    ++f;
  }
  check_states_stay_together(chunks);
  return chunks;
}

Path chunk_path(const Path& first, std::size_t index) {
  const Path whole = first.has_filename() ? first : first.parent_path();
  if (index == 0) return first;
  return whole.parent_path() / fmt::format("{}_{}{}", whole.stem().string(), index + 1, whole.extension().string());
}

std::size_t chunk_count(const Model& first) {
  constexpr std::string_view start = "1 of ";
  const Metadata& metadata = first.functions.at(0).metadata;
  const auto entry = metadata.find(chunk_key);
  if (entry == metadata.end() || !entry->second.starts_with(start)) return 1;
  return std::max<int64_t>(parse_integer(entry->second.substr(start.size())).value_or(1), 1);
}

Model link_chunks(const std::vector<Model>& chunks, const Texts& order) {
  Model whole;
  for (const Program& function : chunks.at(0).functions) {
    const auto part_of = [&](const Model& chunk) {
      const auto found = std::ranges::find(chunk.functions, function.name, &Program::name);
      require(found != chunk.functions.end(), "a chunk lacks the {}", function.place());
      return &*found;
    };
    whole.functions.push_back(link_function(map(chunks, part_of), order));
  }
  return whole;
}

}  // namespace graphmill

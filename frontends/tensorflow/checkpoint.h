#pragma once

#include <functional>
#include <map>
#include <string>

#include "support/file.h"
#include "tensor/constant.h"

namespace graphmill::from_tensorflow {

/// The variables of a SavedModel: an index, and the shards in which their elements lie. Files are opened when they are
/// first needed, and elements are not read.
class Checkpoint {
 public:
  /// `on_open` hears of each file.
  Checkpoint(Path saved_model, std::function<void(const Path&)> on_open)
      : saved_model_(std::move(saved_model)), on_open_(std::move(on_open)) {}

  /// `slice` is empty, or names one partition of the variable as RestoreV2 does: "10 4 0,5:-".
  Constant read(const std::string& key, std::string_view slice);

 private:
  const std::shared_ptr<const InputFile>& open(const std::string& name);
  void read_index();

  Path saved_model_;
  std::function<void(const Path&)> on_open_;
  std::map<std::string, std::shared_ptr<const InputFile>> files_;
  std::map<std::string, std::string> entries_;
  int64_t shard_count_ = 0;
};

}  // namespace graphmill::from_tensorflow

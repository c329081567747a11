#include "convert/report.h"

namespace graphmill {

void Report::describe(const Written& result) {
  functions = result.functions;
  inputs = functions.at(0).inputs;
  outputs = functions.at(0).outputs;
  weight_bytes_after = result.weight_bytes;
}

}  // namespace graphmill

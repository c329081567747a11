#include "convert/frontend.h"

#include "frontends/pytorch/exported/program.h"
#include "frontends/pytorch/pickle.h"
#include "frontends/pytorch/script/module.h"
#include "import/foreign_files.h"
#include "ir/text/printer.h"
#include "support/brief_log.h"
#include "support/text.h"

namespace graphmill {
namespace from_pytorch {
namespace {

constexpr std::string_view zip_magic = "PK\3\4";
constexpr std::string_view old_pickle_magic = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

bool is_flatbuffer(std::string_view head) { return head.size() > 8 && head.substr(4, 4) == "PTMF"; }

bool recognises(const Path& model, std::string_view head) {
  if (!head.starts_with(zip_magic)) return head.starts_with(old_pickle_magic) || is_flatbuffer(head);
  // The head has the name of the first entry, so that a file which is cut short is known too.
  const auto has = [&](std::string_view text) { return head.substr(0, 512).find(text) != std::string_view::npos; };
  return has("/data") || has("serialized_") || has("/archive_format") || has("/version") ||
         contains(Texts{".pt", ".pt2", ".pth", ".ptl"}, model.extension().string());
}

/// `torch.save` writes weights, or a module as the names of its classes, but no graph.
[[noreturn]] void refuse_saved(const Path& path, const std::string& module_class) {
  const std::string file = quote(path.filename().string());
  const std::string load = module_class.empty()
                               ? fmt::format("model = YourModel()\n    model.load_state_dict(torch.load({}))", file)
                               : fmt::format("model = torch.load({}, weights_only=False)", file);
  fail(
      "this is {}, with no graph; export the model in Python, and convert model.pt2:\n"
      "    {}\n"
      "    torch.export.save(torch.export.export(model.eval(), (example_input,)), \"model.pt2\")",
      module_class.empty() ? "a state_dict or a checkpoint: weights"
                           : "a pickled " + printable(module_class) + ": names of classes",
      load);
}

/// The class of the outermost module in what `torch.save` wrote, if it has one.
std::string pickled_module(const Archive& archive) {
  Program scratch;
  InputShapes shapes;
  Import import(scratch, shapes, {});
  std::string found;
  const SetState note_class = [&](const Cell& object, const IValue& state) {
    if (state.if_container() && state.container().find(std::string("_modules"))) found = object.type;
  };
  try {
    unpickle(import, archive, "data", note_class, true);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): whatever it holds, it is no graph
  }
  return found;
}

/// Reads a model again for as long as it turns out to write buffers that were taken for constants.
Program read_with_states(InputShapes& shapes, const Log& log, const std::function<void(Import&)>& read) {
  constexpr int most_rounds = 16;
  std::set<std::string> states;
  for (int round = 0; round < most_rounds; ++round) {
    Program program;
    Import import(program, shapes, states);
    read(import);
    if (const std::set<std::string> written = import.finish(); std::exchange(states, written) != written) continue;
    log_briefly(import.warnings, log, Log::Level::Warning);
    return program;
  }
  fail("which buffers the model writes is not settled after {} readings", most_rounds);
}

Program read_script(const Archive& archive, AtenTable& table, InputShapes& shapes, const Log& log) {
  Sources sources(archive);
  const auto read_after = [&](Leftovers earlier, const Log& to) {
    Leftovers left;
    Program program = read_with_states(
        shapes, to, [&](Import& import) { import_script(import, table, archive, sources, left = earlier); });
    return std::pair(std::move(program), left);
  };
  auto [first, left] = read_after({}, log);
  if (left.empty()) return std::move(first);
  // A flag such as "has warned" may change, as long as the second call computes what the first did.
  const auto [second, left_again] = read_after(left, {});
  require(left_again == left && print_program(first) == print_program(second),
          "forward changes the attribute {}, which later calls depend on; keep it in a buffer",
          quote(left.begin()->first));
  return std::move(first);
}

Program load(const Path& path, InputShapes& shapes, const ImportContext& context) {
  const std::string head = is_directory(path) ? "" : InputFile(path).text(0, old_pickle_magic.size());
  if (head == old_pickle_magic) refuse_saved(path, "");
  require(!is_flatbuffer(head),
          "this is a mobile module as a flatbuffer, which has no source; save it with torch.jit.save");
  if (!head.starts_with(zip_magic)) refuse_foreign_file(path, "a PyTorch archive");
  const Archive archive(read_zip(InputFile::open(path)));
  AtenTable table;
  if (const std::optional<JsonNode> exported = exported_program_in(archive))
    return read_with_states(shapes, context.log,
                            [&](Import& import) { import_exported(import, table, archive, *exported); });
  if (archive.has("constants.pkl")) return read_script(archive, table, shapes, context.log);
  if (archive.has("data.pkl")) refuse_saved(path, pickled_module(archive));
  require(archive.names("data/aotinductor/").empty(),
          "this is compiled machine code; save the exported program with torch.export.save");
  fail("this zip archive holds no PyTorch model; save one with torch.export.save or torch.jit.save");
}

}  // namespace
}  // namespace from_pytorch

Frontend pytorch_frontend() {
  return {
      .name = "pytorch",
      .description = "A PyTorch archive: an exported program (.pt2), or TorchScript (.pt, .ptl)",
      .recognises = from_pytorch::recognises,
      .load = from_pytorch::load,
  };
}

}  // namespace graphmill

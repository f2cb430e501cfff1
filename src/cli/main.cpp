#include <array>
#include <iostream>

#include "command.hpp"
#include "text_table.hpp"

namespace cuelbo::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

class DevicesCommand final : public Command {
 public:
  explicit DevicesCommand(CLI::App& app) : Command(app, "devices", "List the CPU and the GPUs") {}

 private:
  Output run(Context& /*context*/) override {
    Json list = Json::array();
    TextTable table("<<<<", {"Device", "Name", "Usable", "Details"});
    for (const DeviceInfo& info : devices()) {
      const std::string kind(name(info.device));
      list.push_back(json::describe(info));
      table.add({info.gpu < 0 ? kind : kind + ":" + std::to_string(info.gpu), info.name,
                 info.usable ? "yes" : "no", info.detail});
    }
    return {{{"devices", list}}, table.str()};
  }
};

int run(int argc, char** argv) {
  CLI::App app("Bounds on Bayesian evidence, each with its error.", "cuelbo");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App* failed, const CLI::Error& error) {
    return "error: " + printable(CLI::FailureMessage::simple(failed, error), true);
  });
  const std::array<std::unique_ptr<Command>, 8> commands{
      fit_command(app),      compare_command(app),
      sweep_command(app),    score_command(app),
      estimate_command(app), variance_command(app),
      weights_command(app),  std::make_unique<DevicesCommand>(app)};
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  for (const auto& command : commands) {
    if (!command->chosen()) continue;
    command->execute({argv + 1, argv + argc});
    return 0;
  }
  std::cerr << app.help();
  return kBadInput;
}

int report(const char* message, int status) {
  std::cerr << "error: " << printable(message, true) << '\n';
  leave_after_failure(status);
  return status;
}

}  // namespace
}  // namespace cuelbo::cli

int main(int argc, char** argv) {
  using namespace cuelbo::cli;
  try {
    return run(argc, argv);
  } catch (const cuelbo::InputError& error) {
    return report(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}

// Splits the command line into a command, its operands and its options, and runs that.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.hpp"
#include "schema/text_table.hpp"

namespace cuelbo::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

/// What stands for a value in the help.
std::string placeholder(const detail::Member::Type& type) {
  using Kind = schema::ValueKind;
  const char* one = type.kind == Kind::count    ? "N"
                    : type.kind == Kind::number ? "X"
                    : type.kind == Kind::choice ? "NAME"
                    : type.kind == Kind::text   ? "TEXT"
                                                : "FILE";
  return type.is_list ? fmt::format("{0},{0}...", one) : one;
}

void add_flag(CLI::App& parser, const schema::Option& option, schema::GivenOptions& given) {
  const std::string flag = schema::spell(option.name, schema::FrontEnd::program);
  const std::string key(option.name);
  const std::string kind = placeholder(*option.member.type);
  const auto keep = [&given, flag, key, kind](const std::string& text) {
    if (text.empty())
      throw InputError(flag + (kind == "FILE" ? ": the file's name is empty" : ": it is empty"));
    given[key] = text;
  };
  CLI::Option* added = option.member.type->kind == schema::ValueKind::flag
                           ? parser.add_flag_callback(flag, [keep] { keep("true"); })
                           : parser.add_option_function<std::string>(flag, keep)->type_name(kind);
  added->description(schema::explain(option));
  if (option.scope == schema::Scope::context) added->group("Options of every command");
  if (option.group == detail::OptionGroup::training || option.group == detail::OptionGroup::encoder)
    added->group("Options of networks");
}

void add_command(CLI::App& app, const Command& command, CommandLine& line) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  const schema::Scope scope = schema::scope_of(command.name);
  if (overlap(scope, schema::Scope::file))
    parser.add_option("DATA", line.data, "CSV file, or - for standard input")->required();
  if (const Command::Operand& operand = command.operand; operand.name != nullptr) {
    parser.add_option(operand.name, line.operands, operand.help)
        ->required(operand.least > 0)
        ->expected(std::max(operand.least, 1), operand.most)
        ->allow_extra_args(operand.most < 0);
  }
  for (const schema::Option& option : schema::offered_options(scope, schema::FrontEnd::program))
    add_flag(parser, option, line.options);
}

int run(int argc, char** argv) {
  CLI::App app("Bounds on Bayesian evidence, each with its error.", "cuelbo");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App* failed, const CLI::Error& error) {
    return "error: " + schema::printable(CLI::FailureMessage::simple(failed, error), true);
  });
  CommandLine line;
  line.words.assign(argv + 1, argv + argc);
  for (const Command& command : commands()) add_command(app, command, line);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  for (const Command& command : commands()) {
    if (!app.got_subcommand(command.name)) continue;
    line.command = command.name;
    Invocation invocation(std::move(line));
    invocation.finish(command.run(invocation));
    return 0;
  }
  std::cerr << app.help();
  return kBadInput;
}

int report(const char* message, int status) {
  std::cerr << "error: " << schema::printable(message, true) << '\n';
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

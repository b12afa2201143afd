"""The `traffic-rules` command."""

from fractions import Fraction

import click

from netappmine.cli import options
from netappmine.cli.association_output import RULE_FIELDS, build_rule_row, confidence_option
from netappmine.cli.output import print_message, write_paragraph, write_rows
from netappmine.cli.sources import SourceQuery, inject_source_query
from netappmine.presentation.formatting import format_count
from netappmine.presentation.patterns import format_traffic_rule


@click.command("traffic-rules")
@inject_source_query
@options.build_parsed_option(
    "--support", parse=options.parse_fraction, metavar="SHARE", help="The minimum share of records.  [default: 0.1%]"
)
@confidence_option
def list_traffic_rules(query: SourceQuery, support: Fraction | None, min_confidence: Fraction) -> None:
    """List what one application does when another contacts a domain."""
    scope = query.replace_support(support).scope
    traffic_rules = query.api.patterns.mine_traffic_rules(scope, query.apps, min_confidence)
    print_message(format_count(len(traffic_rules), "rule"))
    if query.output_format:
        rows = (
            build_rule_row(
                [traffic_rule.antecedent_item.to_json_fields()],
                [traffic_rule.consequent_item.to_json_fields()],
                traffic_rule.rule,
            )
            | {"summary": format_traffic_rule(traffic_rule)}
            for traffic_rule in traffic_rules
        )
        write_rows(query.output_format, [*RULE_FIELDS, "summary"], rows)
    else:
        for traffic_rule in traffic_rules:
            write_paragraph(format_traffic_rule(traffic_rule))


COMMANDS = (list_traffic_rules,)

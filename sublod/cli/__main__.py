from sublod.cli.main import cli

cli(prog_name="sublod")

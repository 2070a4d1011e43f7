from fpcore.cli import main

main()

from langchain_memtools.cli import main

main()

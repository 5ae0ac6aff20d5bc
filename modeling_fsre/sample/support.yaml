# The support set of `make demo`, the demo page and the Hub widget. All names are made up; the labels are model-labelled.
relations:
  acquired:
    description: the company bought or took over this other company
    examples:
      - <e1>Norvane</e1> bought <e2>Tessalo</e2> last spring.
      - <e2>Quillon</e2> was taken over by <e1>Brantic</e1> after a long bidding war.
      - In March, <e1>Ombrex</e1> completed its purchase of <e2>Faldor</e2>.
  based in:
    description: the city where the company has its head office
    examples:
      - <e1>Tessalo</e1> has its head office in <e2>Port Ardle</e2>.
      - <e1>Quillon</e1>, a software maker from <e2>Marrowby</e2>, doubled its sales.
      - The <e2>Eastvale</e2>-based <e1>Faldor</e1> employs 300 people.
  founded by:
    description: the person who started the company
    examples:
      - <e1>Ombrex</e1> was founded by <e2>Ilsa Renwick</e2> in 1998.
      - <e2>Tomas Verrel</e2> started <e1>Brantic</e1> in his garage.
      - <e2>Oda Marsk</e2>, the founder of <e1>Norvane</e1>, stepped down in May.
  no_relation:
    - <e1>Norvane</e1> did not buy <e2>Faldor</e2>.
    - <e1>Brantic</e1> competes with <e2>Ombrex</e2> for the same customers.
    - <e1>Quillon</e1> showed its new phone at a fair in <e2>Port Ardle</e2>.

export interface Branch {
  label: string;
  children: Branch[];
}

export function drawTree({ label, children }: Branch): string[] {
  const below = children.flatMap((child, index) => {
    const [first, rest] = index === children.length - 1 ? ['└── ', '    '] : ['├── ', '│   '];
    return drawTree(child).map((line, row) => (row === 0 ? first : rest) + line);
  });
  return [label, ...below];
}

const presets = [['@babel/preset-env', { targets: { node: 'current' } }]];

module.exports = {
  transform: { '\\.js$': ['babel-jest', { presets, plugins: ['transform-import-meta'] }] },
  transformIgnorePatterns: ['/node_modules/(?!(loopwright|p-retry|p-timeout|is-network-error|marked)/)'],
};
